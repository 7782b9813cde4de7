# Plain HTTP, guarded by a NetworkPolicy. components/external-etcd swaps in one with TLS.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rally-etcd
  labels:
    app.kubernetes.io/name: rally-etcd
spec:
  serviceName: rally-etcd
  replicas: 3
  # No member is healthy until a second one runs.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: rally-etcd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rally-etcd
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: rally-etcd
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: rally-etcd
      containers:
        - name: etcd
          image: registry.k8s.io/etcd:3.6.4-0
          command: [/usr/local/bin/etcd]
          args:
            - --name=$(POD_NAME)
            - --data-dir=/var/lib/etcd/data
            - --listen-client-urls=http://0.0.0.0:2379
            - --listen-peer-urls=http://0.0.0.0:2380
            - --listen-metrics-urls=http://0.0.0.0:2381
            - --advertise-client-urls=http://$(POD_NAME).rally-etcd:2379
            - --initial-advertise-peer-urls=http://$(POD_NAME).rally-etcd:2380
            - --initial-cluster-token=rally
            - --auto-compaction-mode=periodic
            - --auto-compaction-retention=10m
            - --quota-backend-bytes=2147483648
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: ETCD_INITIAL_CLUSTER
              value: rally-etcd-0=http://rally-etcd-0.rally-etcd:2380,rally-etcd-1=http://rally-etcd-1.rally-etcd:2380,rally-etcd-2=http://rally-etcd-2.rally-etcd:2380
          ports:
            - {name: client, containerPort: 2379}
            - {name: peer, containerPort: 2380}
            - {name: metrics, containerPort: 2381}
          readinessProbe:
            httpGet: {path: /health, port: metrics}
            periodSeconds: 3
            timeoutSeconds: 3
          # Not /health, which fails without a quorum: a restart would not bring one back.
          livenessProbe:
            tcpSocket: {port: peer}
            initialDelaySeconds: 30
            periodSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/etcd}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 8Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: rally-etcd
  labels:
    app.kubernetes.io/name: rally-etcd
spec:
  clusterIP: None
  # Members must find each other before any is ready.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: rally-etcd
  ports:
    - {name: client, port: 2379, targetPort: client}
    - {name: peer, port: 2380, targetPort: peer}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rally-etcd
  labels:
    app.kubernetes.io/name: rally-etcd
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: rally-etcd
