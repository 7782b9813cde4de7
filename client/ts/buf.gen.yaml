version: v2
clean: true
inputs:
  - directory: .
    paths: [proto/rally/wire]
plugins:
  - local: protoc-gen-es
    out: client/ts/src/gen
    opt: [target=ts, import_extension=js]
  - local: [node, client/ts/protoc-gen-tables.mjs]
    out: client/ts/src/gen
    opt: [target=ts, import_extension=js]
    strategy: all
