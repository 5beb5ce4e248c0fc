# Three replicas of one tracker. They keep nothing themselves, so any of them can be lost.
apiVersion: v1
kind: Service
metadata:
  name: tipoff-tracker
spec:
  selector: {app.kubernetes.io/name: tipoff-tracker}
  ports:
    - {name: http, port: 7465, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tipoff-tracker
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: tipoff-tracker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tipoff-tracker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: tipoff-tracker}
      containers:
        - name: tracker
          image: tipoff
          imagePullPolicy: IfNotPresent
          # For members outside the cluster, add a --public-url, and --trusted-proxy for an ingress.
          args: [tracker, --listen, ":7465", --public-url, "http://tipoff-tracker:7465"]
          env:
            - name: TIPOFF_STORE_PASSWORD
              valueFrom:
                secretKeyRef: {name: tipoff-valkey, key: password}
            # In the environment, so that `kubectl exec ... tipoff invite` finds the store too.
            - name: TIPOFF_STORE
              value: redis://:$(TIPOFF_STORE_PASSWORD)@tipoff-valkey:6379
            # Empty for any private address, so that a Prometheus in the cluster can scrape.
            - {name: TIPOFF_METRICS_FROM, value: ""}
          ports:
            - {name: http, containerPort: 7465}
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
            requests: {cpu: 250m, memory: 256Mi}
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
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tipoff-tracker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: tipoff-tracker}
