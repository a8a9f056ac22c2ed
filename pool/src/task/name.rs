//! A task's name, which is the type name of the user's function or closure.

/// One word, which a table of the task's type holds, so that no task pays for it.
pub(crate) type Name = &'static fn() -> &'static str;

pub(crate) const fn name_of<F>() -> Name {
    &const { std::any::type_name::<F> as fn() -> &'static str }
}

pub(crate) fn name_of_val<F>(_: &F) -> Name {
    name_of::<F>()
}
