# Whoever can create Pods in a namespace can read its Secrets, so keep this one for pickrate alone.
apiVersion: v1
kind: Namespace
metadata:
  name: pickrate
  labels:
    pod-security.kubernetes.io/enforce: restricted
