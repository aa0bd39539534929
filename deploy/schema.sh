#!/bin/sh
# Creates Temporal's two databases, or brings them up to the image's version.
set -eu

for pair in temporal:temporal temporal_visibility:visibility; do
  tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u agent --db ${pair%:*}"
  versions="/etc/temporal/schema/postgresql/v12/${pair#*:}/versioned"
  $tool update-schema -d "$versions" 2>/dev/null && continue
  $tool create
  $tool setup-schema -v 0.0
  $tool update-schema -d "$versions"
done
