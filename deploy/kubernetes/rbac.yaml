# For workers and coordinators. Run Pods have the namespace's default account, and no token for it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pickrate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pickrate
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, delete]
  # Exec over a WebSocket needs `get`, and from Kubernetes 1.35 `create` as well.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pickrate
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: pickrate
subjects:
  - kind: ServiceAccount
    name: pickrate
