# Utilities/manual.py builds this site. It loads nothing from the network.
site_name: EMASAMSegment
use_directory_urls: false
hooks: [Utilities/site_hooks.py]
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - toc: {permalink: true}
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Overview: index.md
  - Tutorials:
      - tutorial.md
      - study.md
  - How to:
      - installing.md
      - slicer.md
      - tracking.md
      - correcting.md
      - measuring.md
      - exporting.md
      - cohorts.md
      - evaluation.md
      - live.md
      - finetuning.md
      - python.md
      - cluster.md
  - How it works:
      - method.md
      - expected-outline.md
      - model-card.md
      - accuracy.md
      - performance.md
      - architecture.md
  - Reference:
      - glossary.md
      - commands.md
      - python-api.md
      - formats.md
      - study-files.md
      - measurements.md
      - metrics.md
      - result-format.md
      - listing.md
      - changelog.md
