name: monai-retina
display_name: monai-retina
contributions:
  commands:
    - id: monai-retina.review
      title: Review cones or lesions
      python_name: monai_retina.review.window:Opener
  widgets:
    - command: monai-retina.review
      display_name: Review
