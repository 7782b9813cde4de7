version: "2"
run:
  timeout: 15m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        # The layers, from the bottom up. Each names its own import path with an anchor (&), and
        # lists the layers that it may import (*). YAML refuses an alias that comes before its
        # anchor, so no list can point upwards. A trailing $ leaves out the packages beneath.
        proto:
          <<: &layer
            list-mode: lax
            deny: [{pkg: github.com/rally/rally, desc: "imports point down the layers in .golangci.yml"}]
          files: ["${base-path}/proto/**"]
          allow: [&proto github.com/rally/rally/proto/]
        game:
          <<: *layer
          files: ["${base-path}/game/**", "!${base-path}/game/{gametest,typed}/**"]
          allow: [&game github.com/rally/rally/game$]
        base:
          <<: *layer
          files: ["${base-path}/internal/base/**"]
          allow: [&base github.com/rally/rally/internal/base]
        version:
          <<: *layer
          files: ["${base-path}/internal/version/**"]
          allow: [&version github.com/rally/rally/internal/version]
        apiclient:
          <<: *layer
          files: ["${base-path}/internal/api/apiclient/**"]
          allow: [&apiclient github.com/rally/rally/internal/api/apiclient, *proto]
        public-api:
          <<: *layer
          files: ["${base-path}/api/**"]
          allow: [&public-api github.com/rally/rally/api, *proto, *apiclient]
        telemetry:
          <<: *layer
          files: ["${base-path}/internal/telemetry/**"]
          allow: [&telemetry github.com/rally/rally/internal/telemetry, *base, *version]
        lab:
          <<: *layer
          files: ["${base-path}/internal/lab/**"]
          allow: [&lab github.com/rally/rally/internal/lab, *base]
        auth:
          <<: *layer
          files: ["${base-path}/internal/auth/**"]
          allow: [&auth github.com/rally/rally/internal/auth, *proto, *base]
        sim:
          <<: *layer
          files: ["${base-path}/internal/sim/**"]
          allow: [&sim github.com/rally/rally/internal/sim, *proto, *game, *base, *telemetry]
        typed:
          <<: *layer
          files: ["${base-path}/game/typed/**"]
          allow: [&typed github.com/rally/rally/game/typed, *proto, *game, *sim]
        netcode:
          <<: *layer
          files: ["${base-path}/internal/netcode/**"]
          allow: [&netcode github.com/rally/rally/internal/netcode, *proto, *game, *base, *sim]
        transport:
          <<: *layer
          files: ["${base-path}/internal/transport/**"]
          allow: [&transport github.com/rally/rally/internal/transport, *proto, *game, *base, *telemetry, *auth, *netcode]
        client:
          <<: *layer
          files: ["${base-path}/client/**"]
          allow: [&client github.com/rally/rally/client, *proto, *game, *typed, *base, *auth, *sim, *netcode, *transport]
        # The one example that is in every binary.
        probe:
          <<: *layer
          files: ["${base-path}/examples/probe/**"]
          allow: [&probe github.com/rally/rally/examples/probe$, *game, *client]
        store:
          <<: *layer
          files: ["${base-path}/internal/store/**"]
          allow: [&store github.com/rally/rally/internal/store, *proto, *base, *telemetry]
        actors:
          <<: *layer
          files: ["${base-path}/actors/**"]
          allow: [&actors github.com/rally/rally/actors, *proto, *game, *base, *telemetry, *auth, *sim, *netcode, *transport]
        cluster:
          <<: *layer
          files: ["${base-path}/cluster/**"]
          allow: [&cluster github.com/rally/rally/cluster, *proto, *game, *base, *telemetry, *auth, *sim, *transport, *store, *actors]
        matchmaker:
          <<: *layer
          files: ["${base-path}/internal/matchmaker/**"]
          allow: [&matchmaker github.com/rally/rally/internal/matchmaker, *proto, *base, *telemetry, *store, *cluster]
        api:
          <<: *layer
          files: ["${base-path}/internal/api/**", "!${base-path}/internal/api/apiclient/**"]
          allow: [&api github.com/rally/rally/internal/api$, *proto, *game, *base, *telemetry, *auth, *sim, *store, *cluster, *matchmaker]
        node:
          <<: *layer
          files: ["${base-path}/internal/node/**"]
          allow: [&node github.com/rally/rally/internal/node, *proto, *game, *base, *version, *apiclient, *telemetry, *auth, *sim, *transport, *store, *actors, *cluster, *matchmaker, *api, &lobby github.com/rally/rally/internal/api/lobby]
        # The files that `rally new` writes.
        templates:
          <<: *layer
          files: ["${base-path}/{examples,deploy/k8s}/*.go"]
          allow: [&starter github.com/rally/rally/examples$, &manifests github.com/rally/rally/deploy/k8s$]
        cli:
          <<: *layer
          files: ["${base-path}/internal/cli/**"]
          allow: [&cli github.com/rally/rally/internal/cli, *proto, *game, *typed, *probe, *starter, *manifests, *base, *version, *apiclient, *telemetry, *lab, *auth, *sim, *netcode, *client, *store, *api, *lobby, *node]
        root:
          <<: *layer
          files: ["${base-path}/*.go"]
          allow: [&root github.com/rally/rally$, *game, *probe, *store, *node, *cli]
        gametest:
          <<: *layer
          files: ["${base-path}/game/gametest/**"]
          allow: [*proto, *game, *base, *apiclient, *sim, *client, *root]
        testcluster:
          <<: *layer
          files: ["${base-path}/internal/testcluster/**"]
          allow: [*proto, *game, *base, *apiclient, *lab, *client, *store, *cli]
        programs:
          <<: *layer
          files: ["${base-path}/{cmd,examples}/**"]
          allow: [github.com/rally/rally/examples/, *public-api, *proto, *game, *typed, *client, *root]
        # A driver uses only what a stranger's could, and the games.
        drivers:
          <<: *layer
          files: ["${base-path}/conformance/{drivers,internal/games}/**"]
          allow: [github.com/rally/rally/conformance/internal/games, *game, *typed, *client]
        # A folder that has no layer may import nothing, and no layer may import it.
        no-layer:
          list-mode: strict
          allow: [nothing]
          files:
            - $all
            - "!${base-path}/*.go"
            - "!${base-path}/{actors,api,client,cluster,cmd,examples,game,proto}/**"
            - "!${base-path}/internal/{api,auth,base,cli,lab,matchmaker,netcode,node,sim,store,telemetry,testcluster,transport,version}/**"
            - "!${base-path}/{bench,compat,conformance,deploy,e2e}/**" # Tests and tools, above every layer.

        # The state machines do no I/O. Whatever they may import is held to the same rule, so
        # none can reach it through another package.
        no-io:
          list-mode: lax
          files:
            - "${base-path}/actors/internal/{owner,session}/**"
            - "${base-path}/cluster/internal/{balance,delta,replica}/**"
            - "${base-path}/{client/internal,internal/netcode,internal/transport/refusal}/**"
            - "${base-path}/internal/{sim,sim/schema,sim/step,sim/view,matchmaker/matching}/*.go"
            - "${base-path}/{game,internal/base/ring,internal/telemetry,internal/auth/keyring,internal/auth/token,internal/transport}/*.go"
          deny:
            - {pkg: github.com/rally/rally, desc: &no-io "a state machine does no I/O: leave that to its shell"}
            - {pkg: github.com/asynkron/protoactor-go, desc: *no-io}
            - {pkg: go.etcd.io, desc: *no-io}
            - {pkg: net, desc: *no-io}
            - {pkg: os, desc: *no-io}
            - {pkg: syscall, desc: *no-io}
            - {pkg: crypto/tls, desc: *no-io}
            - {pkg: golang.org/x/net, desc: *no-io}
            - {pkg: golang.org/x/sys, desc: *no-io}
            - {pkg: connectrpc.com, desc: *no-io}
            - {pkg: google.golang.org/grpc, desc: *no-io}
            - {pkg: github.com/coder/websocket, desc: *no-io}
          allow:
            - net/netip
            - *game
            - *netcode
            - github.com/rally/rally/actors/internal/owner
            - github.com/rally/rally/actors/internal/session
            - github.com/rally/rally/client/internal/
            - github.com/rally/rally/cluster/internal/balance
            - github.com/rally/rally/cluster/internal/replica
            - github.com/rally/rally/cluster/internal/delta
            - github.com/rally/rally/internal/auth/keyring
            - github.com/rally/rally/internal/auth/token
            - github.com/rally/rally/internal/base/ring
            - github.com/rally/rally/internal/sim$
            - github.com/rally/rally/internal/sim/inspect
            - github.com/rally/rally/internal/sim/schema
            - github.com/rally/rally/internal/sim/step
            - github.com/rally/rally/internal/sim/view
            - github.com/rally/rally/internal/telemetry$
            - github.com/rally/rally/internal/transport$
            - github.com/rally/rally/internal/transport/refusal
            - github.com/rally/rally/proto/rally/log
            - github.com/rally/rally/proto/rally/peer
            - github.com/rally/rally/proto/rally/store
            - github.com/rally/rally/proto/rally/wire
        etcd:
          list-mode: lax
          files:
            - $all
            - "!${base-path}/internal/store/*.go"
            - "!${base-path}/internal/store/{etcdconn,etcdembed}/**"
            - "!${base-path}/bench/**"
          deny: [{pkg: go.etcd.io, desc: "every key and transaction belongs in internal/store"}]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,*testing.B,testing.TB"
        - name: error-naming
        - name: error-return
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: use-any
        - name: var-naming
          arguments: [[], [], [{skipPackageNameChecks: true}]]
  exclusions:
    generated: lax
    presets:
      - std-error-handling
    paths:
      - node_modules
    rules:
      # Tests may import what they like.
      - path: _test\.go$
        linters: [depguard]
      # Only what users import must document every name.
      - path: (^|/)(internal|bench|e2e)/
        linters: [revive]
        text: "^exported:"
      # The wire is released, so its deprecated fields are still sent.
      - linters: [staticcheck]
        text: "^SA1019: .*Marked as deprecated in rally/wire/"
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
