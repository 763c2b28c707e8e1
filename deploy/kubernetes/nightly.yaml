# Plans the job, checks its set-up and waits for the workers. It has no keys.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # Exit 1 is a regression and 3 an outage. A second try would pay for every run again.
      backoffLimit: 0
      activeDeadlineSeconds: 72000
      template:
        metadata:
          labels:
            app.kubernetes.io/name: pickrate
            app.kubernetes.io/component: nightly
        spec:
          restartPolicy: Never
          serviceAccountName: pickrate
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          # A ConfigMap's files are links into a folder named after the time. A trend needs one path every night.
          initContainers:
            - name: suite
              image: pickrate
              command: [sh, -c, cp /given/* /suite]
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: given, mountPath: /given}
                - {name: suite, mountPath: /suite}
          containers:
            - name: coordinator
              image: pickrate
              args: [run, /suite, --baseline, /suite/baseline.json, --sandbox, kubernetes, --no-worker]
              envFrom:
                - configMapRef: {name: pickrate-settings}
                - secretRef: {name: pickrate-db}
              env:
                - name: PICKRATE_OWNER_POD
                  valueFrom:
                    fieldRef: {fieldPath: metadata.name}
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {memory: 2Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: suite, mountPath: /suite, readOnly: true}
                - {name: scratch, mountPath: /tmp}
          volumes:
            - {name: given, configMap: {name: pickrate-suite}}
            - {name: suite, emptyDir: {}}
            - {name: scratch, emptyDir: {}}
