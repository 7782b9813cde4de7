apiVersion: apps/v1
kind: Deployment
metadata:
  name: rally
spec:
  # No replicas here: the autoscaler owns that number, and an apply must not reset it.
  minReadySeconds: 5
  strategy:
    # A pod's matches need somewhere to go before it drains.
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: rally
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rally
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7400"
    spec:
      automountServiceAccountToken: false
      # Service links would set RALLY_* variables, which are read as flags.
      enableServiceLinks: false
      # The preStop sleep, RALLY_DRAIN_TIMEOUT, and time to store the last results.
      terminationGracePeriodSeconds: 630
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
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: rally
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: rally
      containers:
        - name: rally
          image: rally
          args: [node]
          envFrom:
            - configMapRef:
                name: rally-env
          env:
            - name: RALLY_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: RALLY_ADVERTISE_PEER
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            - name: RALLY_HOST
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            # Empty where Kubernetes does not copy this label from the host to the pod.
            - name: RALLY_ZONE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['topology.kubernetes.io/zone']
          ports:
            - {name: api, containerPort: 7400}
            - {name: ws, containerPort: 7401}
            - {name: udp, containerPort: 7402, protocol: UDP}
            - {name: peer, containerPort: 7403}
            - {name: relay, containerPort: 7403, protocol: UDP}
            - {name: webtransport, containerPort: 7404, protocol: UDP}
          # Neither probe depends on etcd once the node has joined. With ?serving a draining pod
          # stays ready, so that kube-proxy keeps the UDP flows that still pass through it.
          readinessProbe:
            httpGet: {path: "/readyz?serving", port: api}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /healthz, port: api}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          lifecycle:
            # Load balancers stop sending new players here before the drain begins.
            preStop:
              sleep:
                seconds: 5
          resources:
            # No CPU limit: throttling stops every match on the node for up to 100 ms at a time.
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: keys, mountPath: /etc/rally/keys, readOnly: true}
            - {name: config, mountPath: /etc/rally/config, readOnly: true}
      volumes:
        - name: keys
          secret:
            secretName: rally-keys
            defaultMode: 288 # 0440
        - name: config
          configMap:
            name: rally-config
