//! Unisys messages written out here, so that our reader is not judged by our writer.

/// A `MessageUnit` for the table `SHOP.ITEM`, whose key is `ID`. An image is JSON, or empty.
pub fn unit(operation: &str, before: &str, after: &str) -> String {
    format!(
        "<MessageUnit><SourceOperation>{operation}</SourceOperation>\
         <TargetOperation>{operation}</TargetOperation><OrderInBatchUnit>0</OrderInBatchUnit>\
         <SchemaName>SHOP</SchemaName><ClassifierName>ITEM</ClassifierName>\
         <KeysOfTarget><KeyOfTarget>ID</KeyOfTarget></KeysOfTarget>\
         <SchemaLastModifiedDate>2026-01-05T08:00:00.5</SchemaLastModifiedDate><Schema />\
         <MessagePayload><BeforeImage>{before}</BeforeImage><AfterImage>{after}</AfterImage>\
         </MessagePayload></MessageUnit>"
    )
}

pub fn insert(id: u32, name: &str) -> String {
    unit("Insert", "", &format!(r#"{{"ID":"{id}","NAME":"{name}"}}"#))
}

pub fn update(id: u32, name: &str) -> String {
    unit("Update", &format!(r#"{{"ID":"{id}"}}"#), &format!(r#"{{"NAME":"{name}"}}"#))
}

/// A `BatchUnit`.
pub fn transaction(id: &str, units: &[String]) -> String {
    format!(
        "<BatchUnit><SourceTransactionId>{id}</SourceTransactionId>\
         <MessageUnits>{}</MessageUnits></BatchUnit>",
        units.concat()
    )
}

/// Message `number` of a batch. `kind` is its `MessageType`.
pub fn message(kind: &str, batch: u32, number: u32, transactions: &[String]) -> String {
    format!(
        "<DEKafkaMessage><Header><BatchId>{batch}</BatchId><ThreadId>0</ThreadId>\
         <MessageUniqueId>{batch}-0-{number}</MessageUniqueId><MessageType>{kind}</MessageType>\
         <DETransmissionType>Batch</DETransmissionType>\
         <MessageFormatVersion>1.0</MessageFormatVersion></Header>\
         <BatchUnits>{}</BatchUnits></DEKafkaMessage>",
        transactions.concat()
    )
}

/// A whole batch of one transaction, whose id is `tBATCH`.
pub fn whole(batch: u32, units: &[String]) -> String {
    message("WholeBatch", batch, 1, &[transaction(&format!("t{batch}"), units)])
}
