# What Airflow's workers need in the namespace of the pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: amber-launcher
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
