title: Upsampling the skeleton
about: How a walk's picture is widened from its joints to 64 columns.
models: [vit, cait, t2t, twins, crossformer]
axes:
  upsampling:
    linear: {options: {upsampling: linear}}
    deconv: {options: {upsampling: deconv}}
    bilinear: {options: {upsampling: bilinear}}
    bicubic: {options: {upsampling: bicubic}}
compares: upsampling
shows_input: true
changes: {encoder: {features: 0}}
protocols:
  casia-b-gait-vit: {recipe: gait-vit-code-casia-b, condition: NM, published: gait-vit-1}
