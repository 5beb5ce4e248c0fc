# The store that the tracker's replicas share. It holds the swarm's private key.
# It needs the secret `tipoff-valkey`: see docs/deploy.md.
apiVersion: v1
kind: Service
metadata:
  name: tipoff-valkey
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: tipoff-valkey}
  ports:
    - {name: valkey, port: 6379}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tipoff-valkey
spec:
  serviceName: tipoff-valkey
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: tipoff-valkey}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tipoff-valkey}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: valkey
          image: valkey/valkey:8
          command: [valkey-server]
          args:
            - --dir
            - /data
            - --requirepass
            - $(PASSWORD)
            # A join is acknowledged only once it is on disk, and nothing is ever evicted.
            - --appendonly
            - "yes"
            - --appendfsync
            - always
            - --maxmemory-policy
            - noeviction
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: tipoff-valkey, key: password}
          ports:
            - {name: valkey, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: valkey}
            periodSeconds: 2
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tipoff-valkey
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: tipoff-valkey}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: tipoff-tracker}
      ports:
        - {port: 6379}
