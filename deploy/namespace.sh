#!/bin/sh
# Gives the namespace its retention and its search attributes, creating it if need be, once the server answers.
set -eu

namespace=${TEMPORAL_NAMESPACE:-default}
for _ in $(seq 90); do
  for verb in update create; do
    temporal operator namespace "$verb" --namespace "$namespace" --retention "$RETENTION" &&
      temporal operator search-attribute create --namespace "$namespace" --name TaskAgentTenant --type Keyword \
        --name TaskAgentState --type Keyword --name TaskAgentCreated --type Datetime &&
      exit 0
  done
  sleep 2
done
exit 1
