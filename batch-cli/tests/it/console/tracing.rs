//! The pages that find a row by its key.

use super::Server;
use crate::support::{assert_has, on_both};

#[test]
fn the_pages_know_a_row_by_its_tables_key_and_name_its_file() {
    on_both(|desk| {
        desk.db
            .execute("CREATE TABLE t (shop text, item text, n integer, PRIMARY KEY (shop, item))");
        desk.write("old.csv", "shop,item,n\nx,pen,0\n");
        desk.run("load old.csv --table t").exits(0);
        desk.run("purge --older-than 0s").exits(0);
        desk.write("in/east.csv", "shop,item,n\nx,pen,1\n");
        desk.write("in/west.csv", "shop,item,n\nx,ink,2\n");
        desk.run("load 'in/*.csv' --together --table t --key item,shop").exits(0);

        let server = Server::start(desk, "");
        let traced = server.page("/trace?table=t&key=x&key=ink");
        assert_has(&traced, &["west.csv, line 2", "were purged"]);
        assert!(traced.find(r#"placeholder="shop""#) < traced.find(r#"placeholder="item""#));
        assert_has(
            &server.page("/instances/2/key?key=x&key=pen"),
            &["east.csv, line 2", "updated"],
        );
    });
}
