site_name: Tenon
site_description: Tensors and deep learning in PyTorch's spelling, on machine code generated for your CPU
use_directory_urls: false  # So that the built site opens from a file.

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: brown}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: brown}

extra_css: [site.css]
hooks: [scripts/site_hooks.py]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - tutorial.md
  - Basics:
      - tensors.md
      - autograd.md
      - training.md
      - data.md
      - formats.md
      - shapes.md
  - Speed:
      - compile.md
      - precision.md
      - quantization.md
      - sparse.md
      - distributed.md
      - profiler.md
      - runtime.md
  - Other libraries:
      - mxnet.md
      - thnn.md
      - onnx.md
      - interop.md
  - Reference:
      - differences.md
      - command.md
      - numerics.md
      - operators.md
      - api.md
      - performance.md
  - Development:
      - architecture.md
      - contributing.md
