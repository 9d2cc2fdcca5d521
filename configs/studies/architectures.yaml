title: Vision transformers and pretraining
about: Five architectures from scratch, and zero-shot and fine-tuned after pretraining without labels.
models: [vit, cait, t2t, twins, crossformer]
starts: [scratch, zero-shot, fine-tuned]
compares: start
changes: {encoder: {features: 0}}
protocols:
  casia-b-gait-vit:
    recipe: gait-vit-code-casia-b
    pretraining: {densegait: gait-vit-code-densegait, grew: gait-vit-code-grew}
    published: gait-vit-3
  fvg-gait-vit:
    recipe: gait-vit-code-fvg
    pretraining: {densegait: gait-vit-code-densegait, grew: gait-vit-code-grew}
    published: gait-vit-4
