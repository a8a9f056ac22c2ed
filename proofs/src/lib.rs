//! Proves the invariants of the ctlpool protocol for every size, with an SMT solver.
