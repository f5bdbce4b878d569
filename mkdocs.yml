# `make docs` builds this into site/. docs/hooks.py adds the reference.
site_name: Dots and Boxes
strict: true
use_directory_urls: false # so that the pages also open from the disk
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
not_in_nav: source/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # Pygments colours the code, so the site loads nothing from elsewhere
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [griffe_inherited_docstrings]
            filters: ["!^_", "!^sections$"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - index.md
  - Train: [training.md, runs.md, own-idea.md, comparing.md]
  - Measure: [agents.md, tournaments.md, perfect-play.md, results.md]
  - Build on the game: [game.md, environments.md]
  - Play: [play.md, analysis.md]
  - Contribute: [development.md]
