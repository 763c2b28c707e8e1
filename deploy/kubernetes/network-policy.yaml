# A run needs no network: its tunnel goes through the API server. These policies do nothing unless
# the cluster's network plugin enforces them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: runs-deny-all
spec:
  podSelector:
    matchExpressions:
      - {key: pickrate.attempt, operator: Exists}
  policyTypes: [Ingress, Egress]
---
# For a workspace with `network: true`: names, and public addresses. The private and link-local
# ranges hold the cluster, the database and a cloud's metadata service.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: runs-with-a-network
spec:
  podSelector:
    matchLabels:
      pickrate.network: "true"
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: kube-system
      ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
