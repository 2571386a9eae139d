//! Writes a part as safe calls into `mainspring_reflect::expansion`.
//!
//! The user's types stand inside this code, so it brings no name into scope that could be theirs.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Ident, Path, parse_quote};

use super::part::{Field, Kind, Method, Part, Role};
use super::signature::Param;

pub fn part(part: &Part) -> TokenStream {
    let krate = part.options.krate();
    let (owner, value) = (&part.owner, value(part));
    let key = key(part);

    let mut generics = part.generics.clone();
    let params = part.generics.type_params().map(|param| &param.ident);
    let outlives = params.map(|param| -> syn::WherePredicate { parse_quote!(#param: 'static) });
    generics.make_where_clause().predicates.extend(outlives);
    let (params, _, conditions) = generics.split_for_impl();

    let linked = generics.params.is_empty().then(|| {
        quote! {
            #[__reflect::linkme::distributed_slice(__reflect::PARTS)]
            #[linkme(crate = __reflect::linkme)]
            static __PART: &__reflect::Part = <#owner as __reflect::Marked<#key>>::PART;

            // MinGW's linker discards a `#[used]` static, unless a constructor refers to it.
            // The section takes pointers to functions of this type, and this one does nothing.
            #[cfg(all(windows, target_env = "gnu"))]
            #[used]
            #[unsafe(link_section = ".CRT$XCU")]
            static __KEEP: extern "C" fn() = {
                extern "C" fn keep() {
                    ::core::hint::black_box(&__PART);
                }
                keep
            };
        }
    });
    quote! {
        #[allow(deprecated, unreachable_code, unused_imports)]
        const _: () = {
            use #krate::expansion::{self as __reflect, answers::*};

            impl #params __reflect::Marked<#key> for #owner #conditions {
                const PART: &'static __reflect::Part = &#value;
            }

            #linked
        };
    }
}

fn key(part: &Part) -> TokenStream {
    match &part.kind {
        Kind::Declaration | Kind::Trait { .. } => quote!(__reflect::Declaration),
        Kind::Block { hash } => quote!(__reflect::Block<#hash>),
        Kind::Implementation { interface } => quote_spanned!(at(interface)=> dyn #interface),
    }
}

fn value(part: &Part) -> TokenStream {
    let (item, interfaces) = match &part.kind {
        Kind::Declaration | Kind::Block { .. } => (quote!(Inherent), Vec::new()),
        Kind::Implementation { interface } => (quote!(Implementation), vec![unsize(interface)]),
        Kind::Trait { supertraits, skipped, .. } => {
            (quote!(Trait { skipped: &[#(#skipped),*] }), supertraits.iter().map(unsize).collect())
        }
    };
    let key = key(part);
    let name = option(part.options.name.as_ref().map(|name| quote!(#name)));
    let superclass = part.superclass.as_ref().map(|field| supertype(&field.ty, projection(field)));
    let superclass = option(superclass.map(|cast| quote!(&#cast)));
    let has_initialiser = part.methods.iter().any(|method| method.role == Role::Initialiser);
    let doc = part.doc.iter();
    let fields = part.fields.iter().map(field);
    let methods = part.methods.iter().map(|one| method(part, one));
    quote! {
        __reflect::Part {
            owner: __reflect::RustType::of::<Self>(),
            key: ::core::any::TypeId::of::<#key>(),
            item: __reflect::Item::#item,
            name: #name,
            superclass: #superclass,
            interfaces: &[#(#interfaces),*],
            has_initialiser: #has_initialiser,
            describe: |__class| {
                #(__class.doc(#doc);)*
                #(#fields)*
                #(#methods)*
            },
        }
    }
}

fn unsize(interface: &Path) -> TokenStream {
    let cast = quote_spanned! {at(interface)=>
        __reflect::Cast::unsize::<dyn #interface>(
            |__from| __reflect::map_ref::<Self, dyn #interface>(__from, |__it| __it),
            |__from| __reflect::map_mut::<Self, dyn #interface>(__from, |__it| __it),
            |__from| __reflect::map_box::<Self, dyn #interface>(__from, |__it| __it),
        )
    };
    supertype(&quote_spanned!(at(interface)=> dyn #interface), cast)
}

fn supertype(ty: &impl ToTokens, cast: TokenStream) -> TokenStream {
    quote_spanned! {at(ty)=>
        #cast.to_supertype(|| (&&__reflect::Probe::<#ty>::NEW).declaration_part())
    }
}

fn projection(Field { member, ty, .. }: &Field) -> TokenStream {
    quote_spanned! {at(ty)=>
        __reflect::Cast::field::<#ty>(
            |__from| __reflect::map_ref::<Self, #ty>(__from, |__it| &__it.#member),
            |__from| __reflect::map_mut::<Self, #ty>(__from, |__it| &mut __it.#member),
        )
    }
}

fn field(field: &Field) -> TokenStream {
    let Field { ty, name, doc, conditions, is_private, .. } = field;
    let projection = projection(field);
    quote_spanned! {at(ty)=>
        #(#conditions)*
        __class.field::<#ty>(#name, #doc, #is_private, #projection);
    }
}

fn method(part: &Part, method: &Method) -> TokenStream {
    let Method { signature, doc, conditions, .. } = method;
    let (ident, thunk) = (signature.ident.unraw().to_string(), thunk(part, method));
    let receiver = signature.receiver.iter();
    let params = signature.params.iter().map(|param| {
        let (Param { name, target, .. }, pass) = (param, pass(param));
        quote_spanned! {at(target)=>
            __class.param::<#pass>(#name, (&&__reflect::Probe::<#target>::NEW).json_reader());
        }
    });
    let returns = signature.returns.as_ref().map(|ty| {
        quote_spanned! {at(ty)=>
            let __ok = (&&__reflect::Probe::<#ty>::NEW).success_probe();
            let __returned = (&&__ok).returned_probe();
            let __to_json = (&&__returned.target()).json_writer();
            __class.returns(__returned, __to_json);
        }
    });
    let rename = method.rename.iter();
    let flags = [
        (method.is_private, "private"),
        (method.is_required, "required"),
        (method.role == Role::Constructor, "constructor"),
        (method.role == Role::Initialiser, "initialiser"),
    ];
    let flags = flags.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| format_ident!("{flag}"));
    quote! {
        #(#conditions)*
        {
            __class.method(#ident, #doc, #thunk);
            #(__class.receiver(#receiver);)*
            #(#params)*
            #returns
            #(__class.rename(#rename);)*
            #(__class.#flags();)*
        }
    }
}

fn thunk(part: &Part, Method { signature, .. }: &Method) -> TokenStream {
    let args: Vec<_> = (0..signature.params.len()).map(|i| format_ident!("__arg{i}")).collect();
    let receiver = signature.receiver.map(|is_exclusive| {
        let passing = if is_exclusive { quote!(ByMut) } else { quote!(ByRef) };
        (quote!(__reflect::#passing<Self>), format_ident!("__receiver"))
    });
    let params = signature.params.iter().map(pass).zip(args.iter().cloned());
    let (passes, slots): (Vec<_>, Vec<Ident>) = receiver.into_iter().chain(params).unzip();

    let ident = &signature.ident;
    let function = match &part.kind {
        Kind::Implementation { interface: path } | Kind::Trait { path, .. } => {
            quote!(<Self as #path>::#ident)
        }
        _ => quote!(Self::#ident),
    };
    let call =
        quote_spanned!(at(ident)=> #function(#(<#passes as __reflect::Pass>::take(#slots)),*));
    let finish = match &signature.returns {
        None => quote! {
            #call;
            __reflect::Status::Returned
        },
        Some(ty) => quote_spanned! {at(ty)=>
            let __result = #call;
            match (&&__reflect::Probe::of(&__result)).split_result(__result) {
                ::core::result::Result::Ok(__ok) => {
                    let __returned = (&&__reflect::Probe::of(&__ok)).wrap_returned(__ok);
                    __reflect::Status::returned(__out, __reflect::Returned::into_value(__returned))
                }
                ::core::result::Result::Err(__error) => {
                    let __probe = &&&__reflect::Probe::of(&__error);
                    let __message = __probe.failure_message(&__error);
                    __reflect::failed(__message, __probe.as_error_fn(), __probe.keep_failure(__error))
                }
            }
        },
    };
    quote! {
        |__receiver, __args, __out| {
            let [#(#args),*] = __args else { return __reflect::Status::Mismatch };
            #(if !<#passes as __reflect::Pass>::accepts(#slots) {
                return __reflect::Status::Mismatch;
            })*
            #finish
        }
    }
}

fn pass(Param { passing, target, .. }: &Param) -> TokenStream {
    let passing = format_ident!("{passing}");
    quote_spanned!(at(target)=> __reflect::#passing<#target>)
}

fn option(value: Option<TokenStream>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}

/// Where the compiler's errors about `tokens` should point. Lints still see generated code.
fn at(tokens: &impl Spanned) -> Span {
    Span::call_site().located_at(tokens.span())
}
