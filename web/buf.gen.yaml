version: v2
clean: true
inputs:
  - directory: .
    paths: [proto/rally/v1]
plugins:
  - local: protoc-gen-es
    out: web/src/gen
    opt: [target=ts, import_extension=js]
