// Tests write messages with the protobuf library, so that the client's codec is never held against itself.
import { create, type DescMessage, type MessageInitShape, toBinary } from "@bufbuild/protobuf";

export function encode<Schema extends DescMessage>(schema: Schema, fields: MessageInitShape<Schema>) {
  return toBinary(schema, create(schema, fields));
}
