# Four pods load one file together. They need volume.yaml, and the database's URL:
#   kubectl create secret generic batch-database --from-literal=url=postgres://USER:PASSWORD@HOST/DATABASE
apiVersion: batch/v1
kind: Job
metadata:
  name: load-receipts
spec:
  # With no `completions`, the Job is done once its pods have exited and one of them succeeded.
  parallelism: 4
  # Exit 75 (a database out of reach) and killed processes are tried again, so often.
  backoffLimit: 12
  podFailurePolicy:
    rules:
      # A pod that was evicted or preempted is replaced, and does not count.
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
      # Failed, invalid, stopped by an operator, input changed, refused: a new pod would not help.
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
