# The gateway itself. Build its image from deploy/gateway.Dockerfile, and name it below. Then:
#   kubectl -n sidegate create secret generic sidegate --from-file=config.toml
# There is only ever one, since it keeps its state in SQLite. Its volume also has the repositories, tasks and
# checkpoints, of which pods only hold copies. Clone each workspace's `path` under /data/repositories.
# Bubblewrap can't run in this pod, so a command in a workspace with no `machine` needs approval.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sidegate
  namespace: sidegate
spec:
  replicas: 1
  serviceName: sidegate
  selector:
    matchLabels:
      app.kubernetes.io/name: sidegate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sidegate
    spec:
      serviceAccountName: sidegate
      # A service named sidegate would add variables that look like settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gateway
          image: sidegate-gateway
          env:
            - {name: SIDEGATE_DATA_DIR, value: /data/sidegate}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          livenessProbe:
            exec:
              command: [python, -c, "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:9090/healthz')"]
            initialDelaySeconds: 60
            periodSeconds: 30
            timeoutSeconds: 10
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /config/sidegate, readOnly: true}
      volumes:
        - name: config
          secret: {secretName: sidegate, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
