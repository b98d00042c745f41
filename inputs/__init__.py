"""The readers behind `council.inputs.material`. Each loads its library only when it is used."""
