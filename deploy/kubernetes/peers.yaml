# A fleet of peers. Each pod is a member of its own, which expires after the pod has gone.
# It needs the secret `tipoff-invite`, made with `tipoff invite --ephemeral`: see docs/deploy.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tipoff-peer
spec:
  replicas: 12
  selector:
    matchLabels: {app.kubernetes.io/name: tipoff-peer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tipoff-peer}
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
        - name: peer
          image: tipoff
          imagePullPolicy: IfNotPresent
          args: [join, --listen, ":7466"]
          env:
            - name: TIPOFF_INVITE
              valueFrom:
                secretKeyRef: {name: tipoff-invite, key: invite}
            # Empty for any private address, so that a Prometheus in the cluster can scrape.
            - {name: TIPOFF_METRICS_FROM, value: ""}
          ports:
            - {name: http, containerPort: 7466}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
