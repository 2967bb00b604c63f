"""The density-fitted MP2 energy of a molecule, from PySCF's integrals (`pip install pyscf`).

python examples/df_mp2.py [water|ethylene|benzene] [basis] [float64|float32]
"""

import sys

import numpy as np
from pyscf import df, gto, lib, scf
from pyscf.mp.dfmp2 import DFMP2

import trnarray as xp
from trnarray.chem import ao_to_mo_transform, mp2_energy

SIXTHS = np.exp(1j * np.pi / 3 * np.arange(6))
MOLECULES = {
    "water": "O 0 0 0.1173; H 0 0.7572 -0.4692; H 0 -0.7572 -0.4692",
    "ethylene": [("C", (0, 0, z)) for z in (0.667, -0.667)]
    + [("H", (0, y, z)) for y in (0.923, -0.923) for z in (1.232, -1.232)],
    "benzene": [
        (atom, (radius * z.real, radius * z.imag, 0))
        for atom, radius in (("C", 1.397), ("H", 2.481))
        for z in SIXTHS
    ],
}


def from_pyscf(molecule="water", basis="cc-pvdz"):
    """Return the integrals [mu, nu, P], the orbitals and their energies, and PySCF's own answer."""
    field = scf.RHF(gto.M(atom=MOLECULES[molecule], basis=basis, verbose=0)).density_fit().run()
    mp2 = DFMP2(field)
    mp2.with_df = df.DF(field.mol, df.make_auxbasis(field.mol, mp2fit=True))
    packed = np.concatenate([block.copy() for block in mp2.with_df.loop()])
    eri, n = lib.unpack_tril(packed).transpose(1, 2, 0), field.mol.nelectron // 2
    orbitals, energies = field.mo_coeff, field.mo_energy
    inputs = [eri, orbitals[:, :n], orbitals[:, n:], energies[:n], energies[n:]]
    return inputs, mp2.kernel(with_t2=False)[0]


def correlation_energy(inputs, dtype="float64"):
    eri, c_occ, c_vir, eps_occ, eps_vir = (xp.asarray(x, dtype=dtype) for x in inputs)
    return mp2_energy(ao_to_mo_transform(eri, c_occ, c_vir), eps_occ, eps_vir)


if __name__ == "__main__":
    inputs, reference = from_pyscf(*sys.argv[1:3])
    energy = correlation_energy(inputs, *sys.argv[3:])
    print(f"trnarray {energy:.12f}\nPySCF    {reference:.12f} hartree")
