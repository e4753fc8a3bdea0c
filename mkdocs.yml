site_name: target_permutation_importances
theme:
  name: readthedocs
  highlightjs: false
nav:
  - Start: index.md
  - walkthrough.md
  - methods.md
  - given.md
  - targets.md
  - effects.md
  - signals.md
  - shortlist.md
  - inputs.md
  - dependent-rows.md
  - custom-models.md
  - large-jobs.md
  - migrating.md
  - benchmarks.md
  - architecture.md
  - api.md
markdown_extensions:
  - tables
  - pymdownx.superfences
  - pymdownx.snippets:
      check_paths: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            inherited_members: true
            merge_init_into_class: true
            members_order: source
            filters: ["!^_"]
            docstring_options:
              warnings: false
