def attach(extension):
    pass
