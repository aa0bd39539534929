# The embedded server's tuning: a stock server looks for new work only every 50 ms.
history.transferProcessorMaxPollRPS:
  - value: 10000
history.timerProcessorMaxTimeShift:
  - value: 10ms
system.enableActivityEagerExecution:
  - value: true
# Tenants take turns, which they do only within one partition.
matching.enableFairness:
  - value: true
matching.numTaskqueueReadPartitions:
  - value: 1
matching.numTaskqueueWritePartitions:
  - value: 1
