//! The `#[test]` of `orchestrator/tests/cli`. Rust's own cannot tell at run time that a test is to be ignored.

use proc_macro::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Expr, ItemFn, Token, parse_macro_input};

/// Registers a test with the runner. `#[test(Docker, Pip)]` names what it needs of the machine.
#[proc_macro_attribute]
pub fn test(needs: TokenStream, function: TokenStream) -> TokenStream {
    let needs = parse_macro_input!(needs with Punctuated::<Expr, Token![,]>::parse_terminated);
    let function = parse_macro_input!(function as ItemFn);
    let name = &function.sig.ident;
    let needs = needs.iter();
    quote! {
        #function
        inventory::submit!(crate::runner::Test {
            path: concat!(module_path!(), "::", stringify!(#name)),
            needs: &[#(crate::support::Need::#needs),*],
            run: #name,
        });
    }
    .into()
}
