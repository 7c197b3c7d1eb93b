"""What a plugin implements, and what it is handed.

| A plugin is a | In | It is handed a | It gives back |
|---|---|---|---|
| Forecaster | forecaster.py | Window | An array, or a Forecast |
| EfficiencyTest | test.py | Sample | Estimates |
| SampleSplit | split.py | Sample | Groups |

Sources, studies and exporters are plugins too. hooks.py registers each kind by name.
"""
