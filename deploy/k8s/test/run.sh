#!/usr/bin/env bash
# Deploys the base to the current kubectl context, in a namespace of its own, and plays through its
# Service over each transport during a rolling restart and the forced deletion of a pod.
#
# IMAGE       an image that the cluster can pull; by default one is built and loaded
# ETCD_IMAGE  in place of the base's
# PLAYERS     bots for each transport (20)
# DURATION    of the play, which must outlast the faults (75s)
# KEEP=1      leaves the namespace behind
set -euo pipefail
cd "$(dirname "$0")/../../.."

namespace=rally-test-$RANDOM
image=${IMAGE:-rally:$namespace}
etcd_image=${ETCD_IMAGE:-}
work=$(mktemp -d)

kube() { kubectl --namespace "$namespace" "$@"; }
step() { echo "[${SECONDS}s] $*"; }
fail() { echo "FAIL: $*" >&2; exit 1; }
new_key() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }

await() {
  local what=$1 deadline=$((SECONDS + 300))
  until "${@:2}" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || fail "timed out waiting for $what"
    sleep 1
  done
}

clean_up() {
  local status=$?
  if ((status != 0)); then
    kube get pods -o wide || true
    kube logs --selector app.kubernetes.io/name=rally --prefix --tail 30 || true
  fi
  [[ -n ${KEEP:-} ]] || kubectl delete namespace "$namespace" --ignore-not-found --wait=false
  rm -rf "$work"
}

load_images() {
  # An offline cluster may offer commands that build straight into it.
  if command -v kube-build >/dev/null; then
    IMAGE_BUILDER=kube-build deploy/k8s/image/build.sh "$image"
    [[ -n $etcd_image ]] || kube-image "${etcd_image:=etcd:local}" "$(command -v etcd):/usr/local/bin/etcd"
    return
  fi
  deploy/k8s/image/build.sh "$image"
  case $context in
    kind-*) kind load docker-image --name "${context#kind-}" "$image" ;;
    k3d-*) k3d image import --cluster "${context#k3d-}" "$image" ;;
    minikube) minikube image load "$image" ;;
    docker-desktop | orbstack | rancher-desktop | colima) ;;
    *) fail "cannot load an image into $context: push one, and set IMAGE" ;;
  esac
}

deploy() {
  cp -R deploy/k8s/base "$work/base"
  cat >"$work/kustomization.yaml" <<END
resources: [base]
images:
  - {name: rally, newName: "${image%:*}", newTag: "${image##*:}"}
${etcd_image:+  - {name: registry.k8s.io/etcd, newName: "${etcd_image%:*}", newTag: "${etcd_image##*:}"\}}
patches:
  - target: {kind: Deployment, name: rally}
    patch: '- {op: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: 100m}'
  # The autoscaler still sets the number of pods, but must not raise it under the test.
  - target: {kind: HorizontalPodAutoscaler}
    patch: '- {op: replace, path: /spec/maxReplicas, value: 3}'
END
  kubectl create namespace "$namespace"
  kubectl label namespace "$namespace" pod-security.kubernetes.io/enforce=restricted
  kube create secret generic rally-keys --from-file=cluster-key=<(new_key) --from-file=api-key=<(new_key)
  kube apply -k "$work"
  kube rollout status statefulset/rally-etcd --timeout=5m
  kube wait deployment/rally --for=jsonpath='{.status.availableReplicas}'=3 --timeout=5m
}

start_load() {
  sed -e "s|@TRANSPORT@|$1|; s|@IMAGE@|$image|; s|@PLAYERS@|$players|; s|@DURATION@|${DURATION:-75s}|" \
    deploy/k8s/test/load.yaml | kube apply -f -
}

node_pods() { kube get pods --selector app.kubernetes.io/name=rally -o name; }
has_three_pods() { (($(node_pods | wc -l) == 3)); }
# total COLUMN and busiest read the table of `rally nodes`.
nodes() { kube exec deployment/rally -- /rally nodes; }
total() { nodes | awk -v name="$1" 'NR == 1 { for (i = 1; i <= NF; i++) if ($i == name) c = i } { sum += $c } END { print sum }'; }
busiest() { nodes | awk 'NR > 1 && $3 + 0 > most { most = $3 + 0; name = $1 } END { print name }'; }
all_joined() { (($(total PLAYERS) == ${#transports[@]} * players)); }
phase() { kube get pod "load-$1" -o jsonpath='{.status.phase}'; }
has_finished() { [[ $(phase "$1") != Running ]]; }

players=${PLAYERS:-20}
transports=(udp ws webtransport)
context=$(kubectl config current-context)
trap clean_up EXIT
step "deploying to $namespace in $context"
[[ -n ${IMAGE:-} ]] || load_images
deploy

step "starting $players bots on each transport"
for transport in "${transports[@]}"; do
  start_load "$transport"
done
await "the bots to join" all_joined

step "rolling restart"
kube rollout restart deployment/rally
kube rollout status deployment/rally --timeout=5m
await "the old pods to drain" has_three_pods

victim=$(busiest)
[[ -n $victim ]] || fail "no match is left: see the log, or raise DURATION"
step "force-deleting $victim, which owns a match"
kube delete pod "$victim" --force --grace-period=0
kube rollout status deployment/rally --timeout=5m

for transport in "${transports[@]}"; do
  [[ $(phase "$transport") != Succeeded ]] || fail "the $transport bots finished before the faults did: raise DURATION"
done
for transport in "${transports[@]}"; do
  await "the $transport bots to finish" has_finished "$transport"
  step "$transport: $(kube logs "load-$transport" | tee "$work/$transport.json")"
done
for transport in "${transports[@]}"; do
  [[ $(phase "$transport") == Succeeded ]] || fail "rally load failed over $transport"
  grep -Eq '"resumes":[1-9]' "$work/$transport.json" || fail "no $transport bot had to resume, so the faults missed"
done
step "PASS: nothing was lost, repeated or reordered"
