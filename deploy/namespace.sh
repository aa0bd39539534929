#!/bin/sh
# Gives the namespace its retention, creating it if need be, once the server answers.
set -eu

namespace=${TEMPORAL_NAMESPACE:-default}
for _ in $(seq 90); do
  for verb in update create; do
    temporal operator namespace "$verb" --namespace "$namespace" --retention "$RETENTION" && exit 0
  done
  sleep 2
done
exit 1
