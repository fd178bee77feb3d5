# The pods of job.yaml, every night. New content is loaded as a new revision, an unfinished load
# goes on, and a file that is already loaded is passed over.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: load-receipts-nightly
spec:
  schedule: "30 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      parallelism: 4
      backoffLimit: 12
      podFailurePolicy:
        rules:
          - action: Ignore
            onPodConditions:
              - type: DisruptionTarget
                status: "True"
          - action: FailJob
            onExitCodes:
              containerName: batchctl
              operator: In
              values: [1, 2, 3, 6, 7]
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 10001
          containers:
            - name: batchctl
              image: registry.example.com/batchctl:0.1.0
              args:
                - load
                - /data/inbox/receipts.csv
                - --table=receipts
                - --key=receipt_id
                - --partitions=64
                - --threads=2
                - --join
                - --work-dir=/data/work
              env:
                - name: BATCH_DB
                  valueFrom:
                    secretKeyRef:
                      name: batch-database
                      key: url
              resources:
                requests:
                  cpu: "2"
                  memory: 512Mi
              volumeMounts:
                - name: data
                  mountPath: /data
          volumes:
            - name: data
              persistentVolumeClaim:
                claimName: batch-data
