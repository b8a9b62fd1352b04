# What config.alloy says.
decision_wait: ${env:WAIT:-40s}
decision_cache: {sampled_cache_size: 1000, non_sampled_cache_size: 2000}
policies:
  - name: cold
    type: and
    and:
      and_sub_policy:
        - type: numeric_attribute
          numeric_attribute: {key: degrees, min_value: -40, max_value: -1}
        - type: string_attribute
          string_attribute: {key: "shop.${env:SHOP}", values: ['^\d+$', "it's $${free}"], enabled_regex_matching: true}
  - name: rest
    type: composite
    composite:
      max_total_spans_per_second: 100
      composite_sub_policy:
        - name: some
          type: probabilistic
          probabilistic: {sampling_percentage: "${env:SHARE}"}
      rate_allocation: [{policy: some, percent: 50}]
