package main

import (
	"go/token"
	"go/types"
	"regexp"
	"slices"

	"golang.org/x/exp/apidiff"
)

// gainedMethod is allowed for the two types of which the release says that only Rally implements them,
// and for the generated types of a service that gains a call.
var gainedMethod = regexp.MustCompile(`^(game\.(Tick|View)|rallyv1connect\.\w+Service(Client|Handler))\.\w+: added$`)

// compare lists the incompatible changes, each after its package's path.
func compare(released, current map[string]*types.Package) (breaks []string) {
	for path, was := range released {
		is := current[path]
		if is == nil {
			breaks = append(breaks, path+": removed")
			continue
		}
		for _, message := range slices.Concat(incompatible(was, is), exposedBreaks(was, is)) {
			breaks = append(breaks, path+": "+message)
		}
	}
	slices.Sort(breaks)
	return slices.Compact(breaks)
}

func incompatible(was, is *types.Package) (messages []string) {
	for _, change := range apidiff.Changes(was, is).Changes {
		if !change.Compatible && !gainedMethod.MatchString(was.Name()+"."+change.Message) {
			messages = append(messages, change.Message)
		}
	}
	return messages
}

// exposedBreaks compares the private packages' types that a public package exposes, as by an alias
// or a result. apidiff looks only inside the types of the very packages that it is given.
func exposedBreaks(was, is *types.Package) (messages []string) {
	found := counterparts{}
	for _, name := range was.Scope().Names() {
		if object := is.Scope().Lookup(name); object != nil && token.IsExported(name) {
			found.walk(was.Scope().Lookup(name).Type(), object.Type())
		}
	}
	for pair := range found {
		exposed := pair.was.Pkg().Path() == was.Path() && (pair.was.Pkg() != was || pair.is.Pkg() != is)
		if !exposed {
			continue
		}
		aboutType := regexp.MustCompile(`^(\(\*)?` + pair.was.Name() + `\b|method set of \*?` + pair.was.Name() + `\b`)
		for _, message := range incompatible(pair.was.Pkg(), pair.is.Pkg()) {
			if aboutType.MatchString(message) {
				messages = append(messages, message)
			}
		}
	}
	return messages
}

// counterparts is a set of named types that stand in the same place in two versions of an API.
type counterparts map[typePair]bool

type typePair struct{ was, is *types.TypeName }

// walk follows what a user can reach. It stops where the two differ in shape, which apidiff reports.
func (c counterparts) walk(was, is types.Type) {
	is = types.Unalias(is)
	switch was := types.Unalias(was).(type) {
	case *types.Named:
		if is, ok := is.(*types.Named); ok {
			c.walkNamed(was, is)
		}
	case *types.Struct, *types.Interface:
		c.walkMembers(was, is)
	case *types.Signature:
		if is, ok := is.(*types.Signature); ok {
			c.walkTuple(was.Params(), is.Params())
			c.walkTuple(was.Results(), is.Results())
		}
	case *types.Map:
		if is, ok := is.(*types.Map); ok {
			c.walk(was.Key(), is.Key())
			c.walk(was.Elem(), is.Elem())
		}
	case container:
		if is, ok := is.(container); ok {
			c.walk(was.Elem(), is.Elem())
		}
	}
}

// container is a pointer, slice, array or channel.
type container interface{ Elem() types.Type }

func (c counterparts) walkNamed(was, is *types.Named) {
	for i := range min(was.TypeArgs().Len(), is.TypeArgs().Len()) {
		c.walk(was.TypeArgs().At(i), is.TypeArgs().At(i))
	}
	pair := typePair{was.Obj(), is.Obj()}
	if c[pair] || pair.was.Pkg() == nil || pair.is.Pkg() == nil {
		return
	}
	c[pair] = true
	c.walk(was.Underlying(), is.Underlying())
	c.walkMembers(types.NewPointer(was), types.NewPointer(is))
}

func (c counterparts) walkMembers(was, is types.Type) {
	var members []types.Object
	for method := range types.NewMethodSet(was).Methods() {
		members = append(members, method.Obj())
	}
	if structure, ok := was.(*types.Struct); ok {
		for field := range structure.Fields() {
			members = append(members, field)
		}
	}
	for _, member := range members {
		counterpart, _, _ := types.LookupFieldOrMethod(is, true, nil, member.Name())
		if counterpart != nil && member.Exported() {
			c.walk(member.Type(), counterpart.Type())
		}
	}
}

func (c counterparts) walkTuple(was, is *types.Tuple) {
	for i := range min(was.Len(), is.Len()) {
		c.walk(was.At(i).Type(), is.At(i).Type())
	}
}
