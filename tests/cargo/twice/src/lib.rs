use proc_macro::TokenStream;

#[proc_macro]
pub fn twice(expression: TokenStream) -> TokenStream {
    format!("2 * ({expression})").parse().unwrap()
}
