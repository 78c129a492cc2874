# Nothing reaches a workspace's pod, and it reaches only the cluster's DNS and public addresses.
# Add a rule for each private address in a workspace's `hosts`.
# A cluster whose network plugin has no policies accepts this and ignores it. Sidegate can't tell, and so relies
# on bubblewrap in the pod. Only this policy holds back a command that an owner lets run outside that.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sidegate-workspaces
  namespace: sidegate-work
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: sidegate-workspace
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: kube-system
      ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock:
            cidr: 2000::/3
