//! `#[derive(Trace)]`: a match on the value that passes the tracer to each field that is not skipped.

mod bounds;
mod shape;
#[cfg(test)]
mod tests;

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{DeriveInput, Ident};

use self::shape::Variant;

/// The implementation is sound because a type owns its fields, each is named once, and each is
/// traced as its own type: a call through the trait's path follows no `Deref`.
pub(crate) fn derive(input: &DeriveInput) -> syn::Result<TokenStream> {
    let variants = shape::variants(input)?;
    let traced = variants.iter().flat_map(|variant| &variant.traced);
    let generics = bounds::with_trace_bounds(&input.generics, traced.map(|field| field.ty));
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();

    let name = &input.ident;
    let tracer = Ident::new("__tracer", Span::mixed_site());
    let arms = |binding: TokenStream, method: &str| -> TokenStream {
        variants.iter().map(|variant| arm(variant, &binding, method, &tracer)).collect()
    };
    let (trace, unlink) = (arms(quote!(ref), "trace"), arms(quote!(ref mut), "unlink"));
    Ok(quote! {
        #[automatically_derived]
        unsafe impl #impl_generics ::mainspring_heap::Trace for #name #type_generics #where_clause {
            #[inline]
            fn trace(&self, #tracer: &mut ::mainspring_heap::Tracer<'_>) {
                match *self { #trace }
            }

            #[inline]
            fn unlink(&mut self, #tracer: &mut ::mainspring_heap::Tracer<'_>) {
                match *self { #unlink }
            }
        }
    })
}

fn arm(
    Variant { path, traced }: &Variant<'_>,
    binding: &TokenStream,
    method: &str,
    tracer: &Ident,
) -> TokenStream {
    let members = traced.iter().map(|field| &field.member);
    // With `ref`, a constant of the same name is an error, and not a pattern.
    let bindings: Vec<Ident> = (0..)
        .zip(traced)
        .map(|(at, field): (u32, _)| format_ident!("__field_{at}", span = field.ty.span()))
        .collect();
    // A missing `Trace` is reported at the field's type. The path must still resolve as the impl's
    // does: with a span of the 2015 edition it could name a user's function, and lend it the tracer.
    let calls = traced.iter().zip(&bindings).map(|(field, name)| {
        let span = Span::call_site().located_at(field.ty.span());
        let method = Ident::new(method, span);
        quote_spanned!(span=> ::mainspring_heap::Trace::#method(#name, #tracer);)
    });
    quote!(#path { #(#members: #binding #bindings,)* .. } => { #(#calls)* })
}
