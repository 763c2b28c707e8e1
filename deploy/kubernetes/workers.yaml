apiVersion: apps/v1
kind: Deployment
metadata:
  name: workers
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: pickrate
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pickrate
        app.kubernetes.io/component: worker
    spec:
      serviceAccountName: pickrate
      enableServiceLinks: false
      # On SIGTERM a worker finishes its runs. Keep this above the suites' `timeout`.
      terminationGracePeriodSeconds: 900
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: pickrate
          args: [worker, --sandbox, kubernetes, -j, "8", --log, json, --listen, "0.0.0.0:9357"]
          envFrom:
            - configMapRef: {name: pickrate-settings}
            - secretRef: {name: pickrate-db}
            - secretRef: {name: pickrate-keys, optional: true}
          env:
            - name: PICKRATE_OWNER_POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: metrics, containerPort: 9357}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: scratch, emptyDir: {}}
