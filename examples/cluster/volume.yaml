# The inbox and the work folder, which all pods see at the same path.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: batch-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 50Gi
