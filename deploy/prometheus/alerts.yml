groups:
  - name: partita
    rules:
      - alert: PartitaDown
        expr: up{job="partita"} == 0
        for: 1m
        annotations:
          summary: The daemon does not answer.
      - alert: PartitaStorageFailing
        expr: partita_storage_failing == 1
        annotations:
          summary: Storage cannot be written, so writes are refused.
      - alert: PartitaShedding
        expr: rate(partita_shed_calls_total[1m]) > 0
        for: 5m
        annotations:
          summary: Some caller sends more than the daemon can serve.
      - alert: PartitaLowOnMemory
        expr: process_resident_memory_bytes / partita_resident_limit_bytes > 0.9
        for: 5m
        annotations:
          summary: Calls will soon fail for want of memory.
