ElewiseOperation:
    MapKernel:
        host: true
    DynamicQuantKernel:
        host: true

ActivationOperation:
    MapKernel:
        host: true
    SwigluGradientKernel:
        host: true

SwigluQuantOperation:
    DynamicQuantKernel:
        host: true

WhereOperation:
    MapKernel:
        host: true

FillOperation:
    MapKernel:
        host: true

RmsNormOperation:
    NormKernel:
        host: true

LayerNormOperation:
    NormKernel:
        host: true

CohereLayerNormOperation:
    NormKernel:
        host: true

GatherPreRmsNormOperation:
    CheckIndicesKernel:
        host: true
    NormKernel:
        host: true

RmsNormWithStrideOperation:
    NormKernel:
        host: true

LayerNormWithStrideOperation:
    NormKernel:
        host: true

NormRopeReshapeOperation:
    CheckIndicesKernel:
        host: true
    NormRopeStoreKernel:
        host: true
RmsNormBackwardOperation:
    NormGradientKernel:
        host: true
    NormGradientSumKernel:
        host: true

SoftmaxOperation:
    SoftmaxKernel:
        host: true

FastSoftMaxOperation:
    SoftmaxKernel:
        host: true

FastSoftMaxGradOperation:
    SoftmaxGradientKernel:
        host: true

FaUpdateOperation:
    SoftmaxKernel:
        host: true
    WeightedSumKernel:
        host: true

GroupTopkOperation:
    GroupTopkKernel:
        host: true

FusedAddTopkDivOperation:
    RouterMappingCheckKernel:
        host: true
    RouterKernel:
        host: true

GatingOperation:
    GatingKernel:
        host: true
