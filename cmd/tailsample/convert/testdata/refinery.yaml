RulesVersion: 2
Samplers:
  __default__:
    RulesBasedSampler:
      Rules:
        - Name: no probes
          Drop: true
          Conditions:
            - {Field: root.url.path, Operator: starts-with, Value: /ready}
        - Name: failures
          SampleRate: 1
          Conditions:
            - {Field: error, Operator: =, Value: true}
        - Name: slow queries
          SampleRate: 3
          Scope: span
          Conditions:
            - {Field: db.system, Operator: in, Value: [mysql, redis]}
            - {Field: duration_ms, Operator: '>', Value: 250}
        - Name: the rest
          Sampler:
            EMADynamicSampler:
              GoalSampleRate: 20
              AdjustmentInterval: 20s
              Weight: 0.3
              AgeOutValue: 0.1
              MaxKeys: 800
              FieldList: [root.service.name, http.route, name]
  load test:
    DeterministicSampler: {SampleRate: 1000}
  dynamic:
    DynamicSampler: {SampleRate: 4, FieldList: [tenant], UseTraceLength: true}
  ema:
    EMAThroughputSampler:
      GoalThroughputPerSec: 2000000
      InitialSampleRate: 50
      UseClusterSize: true
      BurstMultiple: 3
      Weight: 1
      FieldList: [tenant]
  windowed:
    WindowedThroughputSampler: {GoalThroughputPerSec: 300, UpdateFrequency: 2s, LookbackFrequency: 1m, FieldList: [tenant]}
  total:
    TotalThroughputSampler: {GoalThroughputPerSec: 300, FieldList: [duration_ms]}
