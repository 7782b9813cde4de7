// Finds the changes to a module's types that stop a program from compiling.
//
// Assignability alone cannot tell. It lets a method narrow its parameters and an optional member
// go, and it refuses any two classes that have private members.
import type { Node } from "typescript/ast";
import { isParameterDeclaration } from "typescript/ast/is";
import {
  API,
  type Checker,
  type Symbol as Member,
  ModifierFlags,
  ModuleKind,
  type Program,
  type Signature,
  SymbolFlags,
  type Type,
  TypeFlags,
} from "typescript/sync";

/** Which way the values of a type travel. A type's name alone does not say. */
type Flow = "toApp" | "fromApp" | "unknown";

const reverse = { toApp: "fromApp", fromApp: "toApp", unknown: "unknown" } as const;
const comparable = TypeFlags.StringLike | TypeFlags.NumberLike | TypeFlags.BooleanLike;

/** Compares the exports of two entry files, given by absolute paths. */
export function findBreaks(releasedEntry: string, currentEntry: string): string[] {
  const api = new API();
  try {
    const options = { strict: true, module: ModuleKind.NodeNext, lib: ["lib.es2020.d.ts"], types: [] };
    const program = api.createProgram([releasedEntry, currentEntry], options);
    return [...new Set(new Comparison(program).modules(releasedEntry, currentEntry))].sort();
  } finally {
    api.close();
  }
}

/** Each method takes the released side as `was` and the current one as `is`, and returns the breaks. */
class Comparison {
  private readonly checker: Checker;
  /** The comparisons under way, so that a recursive type ends. */
  private readonly open = new Set<string>();

  constructor(private readonly program: Program) {
    this.checker = program.getProject().checker;
  }

  modules(releasedEntry: string, currentEntry: string): string[] {
    const { checker } = this;
    const [was, is] = checker.getSymbolOfSourceFile([releasedEntry, currentEntry]);
    if (!was || !is) throw new Error(`${was ? currentEntry : releasedEntry} is not a module`);
    const values = this.members(checker.getTypeOfSymbol(was), checker.getTypeOfSymbol(is), "toApp", "");
    const types = checker.getExportsOfModule(was).flatMap((exported) => {
      const { name } = exported;
      const wasType = this.declaredType(exported);
      const isType = this.declaredType(checker.getMemberInModuleExports(is, name));
      if (!wasType) return [];
      if (!isType) return [`${name}: removed`];
      if (!takesSameTypeArguments(wasType, isType)) return [`${name}: its type parameters changed`];
      return this.types(wasType, isType, "unknown", name);
    });
    return [...values, ...types];
  }

  private declaredType(exported: Member | undefined): Type | undefined {
    const symbol =
      exported && exported.flags & SymbolFlags.Alias ? this.checker.getAliasedSymbol(exported) : exported;
    return symbol && symbol.flags & SymbolFlags.Type
      ? this.checker.getDeclaredTypeOfSymbol(symbol)
      : undefined;
  }

  private types(was: Type, is: Type, flow: Flow, path: string): string[] {
    const key = `${was.id} ${is.id} ${flow}`;
    if (was.id === is.id || this.open.has(key)) return [];
    // No program reads a void result.
    if (was.flags & TypeFlags.Void && flow !== "fromApp") return [];
    this.open.add(key);
    const breaks = this.unions(was, is, flow, path);
    this.open.delete(key);
    return breaks;
  }

  /** Takes any type as a union, perhaps of one. A union of strings may gain one, as an enum may. */
  private unions(was: Type, is: Type, flow: Flow, path: string): string[] {
    const [wasCases, isCases] = [cases(was), cases(is)];
    const lost = (type: Type) => type.flags & comparable && !this.checker.isTypeAssignableTo(type, is);
    if (wasCases.some(lost)) return [this.changed(was, is, path)];
    if (flow !== "toApp") {
      const needed = wasCases.filter((type) => flow === "fromApp" || !(type.flags & TypeFlags.Undefined));
      return needed.flatMap((from) =>
        best(candidates(from, isCases).map((to) => this.single(from, to, flow, path))),
      );
    }
    const isEnum = wasCases.some((type) => type.isStringLiteralType());
    return isCases
      .filter((type) => !(isEnum && type.isStringLiteralType()))
      .flatMap((to) => best(candidates(to, wasCases).map((from) => this.single(from, to, flow, path))));
  }

  private single(was: Type, is: Type, flow: Flow, path: string): string[] {
    const { checker } = this;
    if (was.id === is.id) return [];
    if (was.isTypeParameter() && is.isTypeParameter()) {
      const bound = (type: Type) => checker.getBaseConstraintOfType(type) ?? checker.getUnknownType();
      return this.types(bound(was), bound(is), flow, path);
    }
    if (was.isIndexedAccessType() && is.isIndexedAccessType()) {
      return this.types(was.getObjectType(), is.getObjectType(), flow, path);
    }
    if (this.isOwnObject(was) && this.isOwnObject(is)) return this.objects(was, is, flow, path);
    if (was.isTypeReference() && is.isTypeReference() && was.getTarget().id === is.getTarget().id) {
      const isArguments = checker.getTypeArguments(is);
      return checker
        .getTypeArguments(was)
        .flatMap((type, i) => this.types(type, isArguments[i] ?? type, flow, path));
    }
    const fits =
      (flow !== "fromApp" && checker.isTypeAssignableTo(is, was)) ||
      (flow !== "toApp" && checker.isTypeAssignableTo(was, is));
    return fits ? [] : [this.changed(was, is, path)];
  }

  /** Arrays, maps and the like are the standard library's, and the same on both sides. */
  private isOwnObject(type: Type): boolean {
    if (type.isIntersectionType() || type.isMappedType()) return true;
    const file = type.isObjectType()
      ? type.getSymbol()?.declarations[0]?.resolve()?.getSourceFile()
      : undefined;
    return file !== undefined && !this.program.isSourceFileDefaultLibrary(file);
  }

  private objects(was: Type, is: Type, given: Flow, givenPath: string): string[] {
    const symbol = was.getSymbol();
    const kind = symbol?.flags ?? SymbolFlags.None;
    // An app passes in only those instances of a class that the class itself has made.
    const flow = kind & SymbolFlags.Class ? "toApp" : given;
    const path = symbol && kind & (SymbolFlags.Class | SymbolFlags.Interface) ? symbol.name : givenPath;
    return [
      ...this.members(was, is, flow, `${path}.`),
      ...this.overloads(was.getCallSignatures(), is.getCallSignatures(), flow, path),
      ...this.overloads(was.getConstructSignatures(), is.getConstructSignatures(), flow, `new ${path}`),
    ];
  }

  private members(was: Type, is: Type, flow: Flow, prefix: string): string[] {
    const { checker } = this;
    const [wasMembers, isMembers] = [this.publicMembers(was), this.publicMembers(is)];
    const breaks: string[] = [];
    for (const [name, wasMember] of wasMembers) {
      const [isMember, path] = [isMembers.get(name), prefix + name];
      if (!isMember) breaks.push(`${path}: removed`);
      else if (checker.isReadonlySymbol(isMember) && !checker.isReadonlySymbol(wasMember)) {
        breaks.push(`${path}: became read-only`);
      } else {
        breaks.push(
          ...this.types(checker.getTypeOfSymbol(wasMember), checker.getTypeOfSymbol(isMember), flow, path),
        );
      }
    }
    for (const [name, isMember] of isMembers) {
      if (flow === "fromApp" && isRequired(isMember) && !isRequired(wasMembers.get(name))) {
        breaks.push(`${prefix}${name}: an app must supply it, and did not have to`);
      }
    }
    return breaks;
  }

  private publicMembers(type: Type): Map<string, Member> {
    const isPublic = (member: Member) =>
      !isHidden(member.valueDeclaration?.resolve()) &&
      !member.getJsDocTags(this.checker).some(({ name }) => name === "internal");
    return new Map(
      type
        .getProperties()
        .filter(isPublic)
        .map((member) => [member.name, member]),
    );
  }

  private overloads(was: readonly Signature[], is: readonly Signature[], flow: Flow, path: string): string[] {
    const isPublic = (signature: Signature) => !isHidden(signature.declaration?.resolve());
    const offered = is.filter(isPublic);
    return was.filter(isPublic).flatMap((from) => {
      if (offered.length === 0) return [`${path}: cannot be called`];
      return best(offered.map((to) => this.signatures(from, to, flow, path)));
    });
  }

  private signatures(was: Signature, is: Signature, flow: Flow, path: string): string[] {
    const { checker } = this;
    if (flow === "toApp" && this.fewestArguments(is) > this.fewestArguments(was)) {
      return [`${path}: needs more arguments`];
    }
    const parameters = was.getParameters().flatMap(({ name }, i) => {
      const at = `${path}(${name})`;
      if (i >= is.parameters.length) return [`${at}: removed`];
      return this.types(checker.getParameterType(was, i), checker.getParameterType(is, i), reverse[flow], at);
    });
    return [...parameters, ...this.types(was.getReturnType(), is.getReturnType(), flow, `${path}()`)];
  }

  private fewestArguments(signature: Signature): number {
    return signature.getParameters().filter((parameter) => {
      const node = parameter.valueDeclaration?.resolve();
      return (
        node &&
        isParameterDeclaration(node) &&
        !node.dotDotDotToken &&
        !this.checker.isOptionalParameter(node)
      );
    }).length;
  }

  private changed(was: Type, is: Type, path: string): string {
    const spell = (type: Type) =>
      cases(type)
        .map((one) => this.checker.typeToString(one))
        .join(" | ");
    return `${path}: changed from ${spell(was)} to ${spell(is)}`;
  }
}

function cases(type: Type): readonly Type[] {
  return type.isUnionType() ? type.getTypes() : [type];
}

/** Keeps the `undefined` of an optional type from being the match for an object, which would hide the cause. */
function candidates(type: Type, among: readonly Type[]): readonly Type[] {
  const alike = among.filter(
    (other) => (other.flags & TypeFlags.Undefined) === (type.flags & TypeFlags.Undefined),
  );
  return alike.length > 0 ? alike : among;
}

/** The breaks of whichever candidate has the fewest. */
function best(attempts: string[][]): string[] {
  return attempts.reduce((fewest, breaks) => (breaks.length < fewest.length ? breaks : fewest));
}

function isRequired(member: Member | undefined): boolean {
  return member !== undefined && !(member.flags & SymbolFlags.Optional);
}

function isHidden(declaration: (Node & { modifierFlags?: ModifierFlags }) | undefined): boolean {
  return ((declaration?.modifierFlags ?? 0) & ModifierFlags.NonPublicAccessibilityModifier) !== 0;
}

function takesSameTypeArguments(was: Type, is: Type): boolean {
  const parameters = (type: Type) => (type.isClassOrInterface() ? type.getLocalTypeParameters() : []);
  const [count, current] = [parameters(was).length, parameters(is)];
  return current.length >= count && current.slice(count).every((added) => added.getDefault());
}
