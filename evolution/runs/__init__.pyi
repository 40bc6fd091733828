from .driver import Generation as Generation
