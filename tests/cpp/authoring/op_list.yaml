RampOperation:
    RampKernel:
        ascend910b: true
    UnbuiltKernel:
        ascend910b: false
