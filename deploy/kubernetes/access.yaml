# The gateway may manage pods in sidegate-work, and nothing else. Whoever can make a pod can mount any secret
# of its namespace, so the gateway and its secrets live in another.
apiVersion: v1
kind: Namespace
metadata:
  name: sidegate
---
apiVersion: v1
kind: Namespace
metadata:
  name: sidegate-work
  labels:
    # A machine with `unconfined = true` needs `privileged` here.
    pod-security.kubernetes.io/enforce: baseline
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sidegate
  namespace: sidegate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sidegate
  namespace: sidegate-work
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sidegate
  namespace: sidegate-work
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sidegate
subjects:
  - kind: ServiceAccount
    name: sidegate
    namespace: sidegate
