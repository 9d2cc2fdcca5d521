"""The encoders' names. It imports nothing, so that a command's help can list them."""

#: Each one's class, as `module:name`. They take the number of frames first, and know nothing of missing ones.
MAKERS = {
    "gaitpt": "gaitpt:GaitPT",
    "gaitformer": "gaitformer:GaitFormer",
    "vit": "vit:ViT",
    "cait": "cait:CaiT",
    "t2t": "t2t:TokensToToken",
    "twins": "twins:Twins",
    "crossformer": "crossformer:CrossFormer",
}
MODELS = ("strider", *MAKERS)
