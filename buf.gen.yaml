version: v2
plugins:
  - local: [go, tool, protoc-gen-go]
    out: proto
    opt: paths=source_relative
  - local: [go, tool, protoc-gen-connect-go]
    out: proto
    opt: paths=source_relative
  # Reflection-free codecs, for the messages on the tick path.
  - local: [go, tool, protoc-gen-go-vtproto]
    out: proto
    opt: [paths=source_relative, features=marshal+unmarshal+unmarshal_unsafe+size]
    exclude_types: [rally.v1]
  - local: [go, run, ./client/csharp/protogen]
    out: client/csharp/package/Runtime/Wire/Generated
    strategy: all
