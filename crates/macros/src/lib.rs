//! The `#[options]` attribute, by which an option is declared once.
//!
//! Each field of the struct is a flag, a Python keyword and a builder method, all with the field's name and comment.
//! A field with `#[command(flatten)]` brings in a group of options from `crate::options`. One with `#[no_setter]`
//! gets no builder method.

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::{ToTokens, format_ident, quote};
use syn::{Attribute, Field, GenericArgument, Ident, ItemStruct, PathArguments, Type, parse_macro_input};

/// `#[options]` declares a group of options, and `#[options(Name)]` a command's, whose builder is `Name`.
#[proc_macro_attribute]
pub fn options(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let builder = parse_macro_input!(arguments as Option<Ident>);
    let mut item = parse_macro_input!(item as ItemStruct);
    // A group's methods are a macro, which is told the path from a builder to the group.
    let path = if builder.is_some() { quote!(options) } else { quote!($($path).+) };
    let mut setters = Vec::new();
    let mut groups = Vec::new();
    for field in &mut item.fields {
        let has_setter = !field.attrs.iter().any(|attribute| attribute.path().is_ident("no_setter"));
        field.attrs.retain(|attribute| !attribute.path().is_ident("no_setter"));
        let Field { ident: name, ty: group, .. } = &*field;
        if field.attrs.iter().any(|attribute| attribute.path().is_ident("command")) {
            setters.push(quote!(crate::options::#group!(#path.#name);));
            groups.push(name.clone());
        } else if has_setter {
            setters.push(setter(field, &path));
        }
    }
    let name = item.ident.clone();
    let methods = match builder {
        Some(builder) => declare_builder(&builder, &mut item, &setters),
        None => declare_group_macro(&name, &setters),
    };
    quote! {
        #[derive(clap::Args, Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
        #[command(about = None, long_about = None)]
        #[group(skip)]
        #item

        impl crate::options::Options for #name {
            fn groups(&self) -> Vec<&dyn std::any::Any> {
                [vec![self as &dyn std::any::Any], #(crate::options::Options::groups(&self.#groups)),*].concat()
            }
        }

        #methods
    }
    .into()
}

fn is_comment(attribute: &Attribute) -> bool {
    attribute.path().is_ident("doc")
}

/// The struct's comment goes to the builder, which is what people look up.
fn declare_builder(builder: &Ident, item: &mut ItemStruct, setters: &[Tokens]) -> Tokens {
    let comment: Vec<Attribute> = item.attrs.extract_if(.., |attribute| is_comment(attribute)).collect();
    let pointer = format!("Marks a [`Builder`](crate::Builder) as a [`{builder}`].");
    item.attrs.push(syn::parse_quote!(#[doc = #pointer]));
    let name = &item.ident;
    quote! {
        #(#comment)*
        pub type #builder = crate::builder::Builder<'static, #name>;

        impl<'a> crate::builder::Builder<'a, #name> {
            #(#setters)*
        }
    }
}

/// The macro has the struct's name, so that one import brings both.
fn declare_group_macro(name: &Ident, setters: &[Tokens]) -> Tokens {
    let private_name = format_ident!("setters_of_{name}");
    quote! {
        macro_rules! #private_name {
            ($($path:ident).+) => { #(#setters)* };
        }
        pub(crate) use #private_name as #name;
    }
}

/// Splits `Option<T>` or `Vec<T>` into the wrapper's name and `T`. Any other type has no wrapper.
fn unwrap_type(whole: &Type) -> (String, &Type) {
    if let Type::Path(path) = whole
        && let Some(last) = path.path.segments.last()
        && let PathArguments::AngleBracketed(brackets) = &last.arguments
        && let Some(GenericArgument::Type(inner)) = brackets.args.first()
    {
        return (last.ident.to_string(), inner);
    }
    (String::new(), whole)
}

/// What a builder method takes for one value of an option, and how it makes the stored value of that.
struct Parameter {
    kind: Tokens,
    stored: Tokens,
}

impl Parameter {
    /// `None` for a type that is passed as it is.
    fn converting_to(stored: &Type) -> Option<Self> {
        let converted = |source: Tokens, stored: Tokens| Some(Self { kind: quote!(impl Into<#source>), stored });
        match stored.to_token_stream().to_string().as_str() {
            "Setting" => converted(quote!(crate::options::Setting), quote!(value.into())),
            "String" => converted(quote!(String), quote!(value.into())),
            "PathBuf" => converted(quote!(std::path::PathBuf), quote!(value.into())),
            "IdFile" | "TablePath" => {
                converted(quote!(std::path::PathBuf), quote!(crate::options::#stored(value.into())))
            }
            "NamedVolume" => converted(
                quote!(crate::input::Input<'a>),
                quote!(crate::options::NamedVolume { name: name.into(), volume: self.arrays.keep(value.into()) }),
            ),
            "VolumePath" => converted(quote!(crate::input::Input<'a>), quote!(self.arrays.keep(value.into()))),
            _ => None,
        }
    }
}

fn setter(field: &Field, path: &Tokens) -> Tokens {
    let name = &field.ident;
    let comment = field.attrs.iter().filter(|attribute| is_comment(attribute));
    let (wrapper, inner) = unwrap_type(&field.ty);
    let type_name = inner.to_token_stream().to_string();
    let is_repeatable = matches!(type_name.as_str(), "Setting" | "VolumePath" | "NamedVolume");
    let naming = (type_name == "NamedVolume").then(|| quote!(name: impl Into<String>,));
    let plain = Parameter { kind: quote!(#inner), stored: quote!(value) };
    let Parameter { mut kind, stored } = Parameter::converting_to(inner).unwrap_or(plain);
    let change = match wrapper.as_str() {
        "Option" => quote!(self.#path.#name = Some(#stored)),
        "Vec" if is_repeatable => quote!(self.#path.#name.push(#stored)),
        "Vec" => {
            kind = quote!(impl Into<Vec<#inner>>);
            quote!(self.#path.#name = value.into())
        }
        _ => quote!(self.#path.#name = #stored),
    };
    quote! {
        #(#comment)*
        #[must_use]
        pub fn #name(mut self, #naming value: #kind) -> Self {
            #change;
            self
        }
    }
}
