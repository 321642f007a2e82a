# Three shards with two replicas each. NOT RUN: this file was checked against the Kubernetes
# schema, but has never been applied to a cluster. docs/scaling.md says how to adapt it.
#
#   kubectl create secret generic pilotfish --from-literal token="$(openssl rand -hex 32)"
#   kubectl apply --filename docker/kubernetes.yaml

# Gives each pod the name that its peers call it by.
apiVersion: v1
kind: Service
metadata:
  name: pilotfish-peers
spec:
  clusterIP: None
  # A pod is ready only once it has reached every other shard.
  publishNotReadyAddresses: true
  selector: { app: pilotfish }
  ports: [{ name: http, port: 6080 }]
---
# The address for Cassandra's coordinators. It is headless, so that they see every pod and
# pass over a failed one by themselves.
apiVersion: v1
kind: Service
metadata:
  name: pilotfish
spec:
  clusterIP: None
  selector: { app: pilotfish }
  ports: [{ name: http, port: 6080 }]
---
# The addresses for ScyllaDB's coordinators: list all of them in vector_store_primary_uri. ScyllaDB
# looks a name up again only when all its addresses have failed, so each pod needs one that
# outlives it. Keep one for each of the StatefulSet's replicas.
apiVersion: v1
kind: Service
metadata: { name: pilotfish-0 }
spec:
  selector: { statefulset.kubernetes.io/pod-name: pilotfish-0 }
  ports: [{ name: http, port: 6080 }]
---
apiVersion: v1
kind: Service
metadata: { name: pilotfish-1 }
spec:
  selector: { statefulset.kubernetes.io/pod-name: pilotfish-1 }
  ports: [{ name: http, port: 6080 }]
---
apiVersion: v1
kind: Service
metadata: { name: pilotfish-2 }
spec:
  selector: { statefulset.kubernetes.io/pod-name: pilotfish-2 }
  ports: [{ name: http, port: 6080 }]
---
apiVersion: v1
kind: Service
metadata: { name: pilotfish-3 }
spec:
  selector: { statefulset.kubernetes.io/pod-name: pilotfish-3 }
  ports: [{ name: http, port: 6080 }]
---
apiVersion: v1
kind: Service
metadata: { name: pilotfish-4 }
spec:
  selector: { statefulset.kubernetes.io/pod-name: pilotfish-4 }
  ports: [{ name: http, port: 6080 }]
---
apiVersion: v1
kind: Service
metadata: { name: pilotfish-5 }
spec:
  selector: { statefulset.kubernetes.io/pod-name: pilotfish-5 }
  ports: [{ name: http, port: 6080 }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pilotfish
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: pilotfish }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pilotfish
spec:
  serviceName: pilotfish-peers
  # Keep this equal to NODES below.
  replicas: 6
  # Started in order, the first pod would wait for shards that wait for it.
  podManagementPolicy: Parallel
  # Coordinators take some seconds to go back to a pod.
  minReadySeconds: 15
  selector:
    matchLabels: { app: pilotfish }
  template:
    metadata:
      labels: { app: pilotfish }
    spec:
      automountServiceAccountToken: false
      # A stop writes a snapshot of every index.
      terminationGracePeriodSeconds: 900
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      affinity:
        # Twins must not share a machine.
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app: pilotfish }
      containers:
        - name: pilotfish
          # Built from docker/Dockerfile; name your own registry.
          image: pilotfish:0.1.0
          command:
            - sh
            - -ec
            - |
              name=${POD%-*} ordinal=${POD##*-}
              peers=`seq --separator , --format "http://$name-%g.$name-peers:6080" 0 $((NODES - 1))`
              exec pilotfish serve --shard "$((ordinal % SHARDS))/$SHARDS" --peers "$peers"
          env:
            - { name: SHARDS, value: "3" }
            - { name: NODES, value: "6" }
            - { name: PILOTFISH_DB, value: "db:9042" }
            - { name: PILOTFISH_TOKEN_FILE, value: /etc/pilotfish/token }
            - { name: PILOTFISH_DRAIN_TIME, value: 5s }
            # Every release of ScyllaDB tries another pod when a connection fails, but only some on a 503.
            - { name: PILOTFISH_CLOSE_WHEN_UNREADY, value: "true" }
            - name: POD
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
          ports: [{ name: http, containerPort: 6080 }]
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: { cpu: "4", memory: 16Gi }
            # Indexes may take 80% of this.
            limits: { memory: 16Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: snapshots, mountPath: /var/lib/pilotfish }
            - { name: token, mountPath: /etc/pilotfish, readOnly: true }
      volumes:
        - name: token
          secret: { secretName: pilotfish }
  volumeClaimTemplates:
    - metadata:
        name: snapshots
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 32Gi }
