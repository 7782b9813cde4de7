# run.sh fills in the @NAMES@.
apiVersion: v1
kind: Pod
metadata:
  name: load-@TRANSPORT@
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: load
      image: "@IMAGE@"
      args:
        - load
        - --api=http://rally-api:7400
        - --transport=@TRANSPORT@
        - --players=@PLAYERS@
        - --duration=@DURATION@
        - --json
      env:
        - name: RALLY_API_KEY
          valueFrom:
            secretKeyRef: {name: rally-keys, key: api-key}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop: [ALL]
