//! The macros that declare a stored form, and the forms of collections.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::Stored;

/// Declares the form of each struct, and the conversions to and from it.
macro_rules! structs {
    ($($(#[$struct_attribute:meta])* $name:ident {
        $($(#[$attribute:meta])* $field:ident $(= $working:ident)?: $kind:ty,)*
    })*) => {$(const _: () = {
        #[derive(serde::Serialize, serde::Deserialize)]
        $(#[$struct_attribute])*
        pub struct Form {
            $($(#[$attribute])* $field: <$kind as Stored>::Form,)*
        }

        impl Stored for $name {
            type Form = Form;

            fn to_form(&self) -> Form {
                let Self { $($($working:)? $field),* } = self;
                Form { $($field: $field.to_form()),* }
            }

            fn from_form(form: Form) -> Self {
                $(let $field = <$kind>::from_form(form.$field);)*
                Self { $($($working:)? $field),* }
            }
        }
    };)*};
}

/// The same for enums. The values of a tuple variant have names here, which are not stored.
macro_rules! enums {
    ($($(#[$attribute:meta])* $name:ident {$(
        $(#[$variant_attribute:meta])* $variant:ident
        $(($($value:ident: $value_kind:ty),*))?
        $({$($field:ident: $field_kind:ty),*})?,
    )*})*) => {$(const _: () = {
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        $(#[$attribute])*
        pub enum Form {$(
            $(#[$variant_attribute])* $variant
            $(($(<$value_kind as Stored>::Form),*))?
            $({$($field: <$field_kind as Stored>::Form),*})?,
        )*}

        impl Stored for $name {
            type Form = Form;

            fn to_form(&self) -> Form {
                match self {$(
                    Self::$variant $(($($value),*))? $({$($field),*})? => Form::$variant
                        $(($($value.to_form()),*))?
                        $({$($field: $field.to_form()),*})?,
                )*}
            }

            fn from_form(form: Form) -> Self {
                match form {$(
                    Form::$variant $(($($value),*))? $({$($field),*})? => Self::$variant
                        $(($(<$value_kind>::from_form($value)),*))?
                        $({$($field: <$field_kind>::from_form($field)),*})?,
                )*}
            }
        }
    };)*};
}

/// For a type whose own JSON is fixed already: a plain value, or a format that users write.
macro_rules! as_written {
    ($($kind:ty),* $(,)?) => {$(
        impl Stored for $kind {
            type Form = Self;

            fn to_form(&self) -> Self {
                Clone::clone(self)
            }

            fn from_form(form: Self) -> Self {
                form
            }
        }
    )*};
}

as_written!(bool, i32, u32, u64, usize, f64, String, Duration, Value);
as_written!(Map<String, Value>, IndexMap<String, String>, BTreeSet<String>);

impl<T: Stored> Stored for Option<T> {
    type Form = Option<T::Form>;

    fn to_form(&self) -> Self::Form {
        self.as_ref().map(T::to_form)
    }

    fn from_form(form: Self::Form) -> Self {
        form.map(T::from_form)
    }
}

impl<T: Stored> Stored for Box<T> {
    type Form = Box<T::Form>;

    fn to_form(&self) -> Self::Form {
        Box::new(T::to_form(self))
    }

    fn from_form(form: Self::Form) -> Self {
        Self::new(T::from_form(*form))
    }
}

impl<T: Stored> Stored for Vec<T> {
    type Form = Vec<T::Form>;

    fn to_form(&self) -> Self::Form {
        self.iter().map(T::to_form).collect()
    }

    fn from_form(form: Self::Form) -> Self {
        form.into_iter().map(T::from_form).collect()
    }
}

impl<T: Stored> Stored for BTreeMap<String, T> {
    type Form = BTreeMap<String, T::Form>;

    fn to_form(&self) -> Self::Form {
        self.iter().map(|(key, value)| (key.clone(), value.to_form())).collect()
    }

    fn from_form(form: Self::Form) -> Self {
        form.into_iter().map(|(key, value)| (key, T::from_form(value))).collect()
    }
}

impl<T: Stored> Stored for (String, T) {
    type Form = (String, T::Form);

    fn to_form(&self) -> Self::Form {
        (self.0.clone(), self.1.to_form())
    }

    fn from_form((key, value): Self::Form) -> Self {
        (key, T::from_form(value))
    }
}
